"""Reading tables as people save them, and writing tables that keep text as text."""
