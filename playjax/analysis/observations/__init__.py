"""Field data on activity by age, read from tables as people keep them.

`io/table_reader.py` finds the table in a file, and `io/dates.py` reads dates. `columns.py` gives
each column its role, by `words.py`. `ages.py`, `births.py` and `animals.py` find ages,
`identity.py` the animals, `behaviours.py` the codes, and `sight.py` the time out of sight. What is
ambiguous raises a question, never a notice.

`budgets.py`, `logs.py`, `boris_events.py` and `boris_budgets.py` each read one form of table. To
add a form, write its reader beside them, and call it from `reader.py`.
"""
