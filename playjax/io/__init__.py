"""Files and tables: reading them as people save them, and writing them safely.

- To add a stored format, declare a `Format` in `formats.py`. Write with its `header` and
  `files.staged_file`, which leaves an earlier file whole if the write fails. Read with its
  `read_json`, or inside its `reading` with its `check`. A file that people write takes
  `pop_version`. Describe the format in the docstring of its loader.
- For a new version of a format, raise the number, and make the reader migrate by the header's
  `format`.
- For a job that resumes, subclass `ResumableResults` in `resumable.py`, or `ResultsFolder` for a
  JSON header with a CSV table. Run its parts with `Workers` and `Progress` from `parallel.py`.
- For a command that writes a folder, `manifest.py` lists what playjax wrote there, so that nothing
  else is replaced. `inputs.py` guards the files that were read, and `locks.py` keeps a second run
  out.
- To read tables from another type of file, turn it into grids of text in `sheets.read_grids`.
"""
