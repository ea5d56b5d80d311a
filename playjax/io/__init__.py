"""Files and tables: reading them as people save them, and writing them safely."""
