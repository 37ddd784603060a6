"""Code that runs in the student's process. It observes; it never scores."""
