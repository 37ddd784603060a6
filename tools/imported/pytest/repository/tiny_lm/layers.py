"""Write the layers here."""
