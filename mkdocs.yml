site_name: playjax
use_directory_urls: false  # so that the pages open from a folder, with no server
theme:
  name: readthedocs
  highlightjs: false
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions: [pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: {show_source: false, show_bases: false, heading_level: 3}
nav:
  - Getting started: index.md
  - The play models:
      - play-model.md
      - running.md
      - reproduction.md
      - answers/answers.md
  - Analysis:
      - deprivation.md
      - sweeps.md
      - sensitivity.md
      - gradients.md
      - field-data.md
      - fitting.md
      - posterior.md
  - Your own model:
      - tutorial.md
      - models.md
      - examples.md
      - long-run.md
      - games.md
      - jax.md
  - The learner:
      - learner.md
      - learner-design.md
      - worlds.md
      - extending.md
      - learner-results.md
      - growing-up.md
      - experiments.md
      - findings/findings.md
      - bridge.md
  - Reference:
      - Functions and classes: api.md
      - Commands: commands.md
      - files.md
      - performance.md
      - comparison.md
      - architecture.md
