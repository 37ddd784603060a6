"""What a TA wrote or supplied: configuration, folders, data and recorded outputs."""
