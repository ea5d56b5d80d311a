site_name: playjax
use_directory_urls: false  # so that the pages open from a folder, with no server
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
extra_css: [style.css]
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - attr_list
  - pymdownx.superfences
  - pymdownx.highlight: {noclasses: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: {show_source: false, show_bases: false, heading_level: 2, members_order: source}
nav:
  - playjax: index.md
  - Getting started:
      - start.md
      - tutorial.md
      - study.md
      - r.md
      - learner.md
      - faq.md
  - "How to: models":
      - cues.md
      - long-run.md
      - games.md
      - running.md
      - deprivation.md
      - sweeps.md
      - sensitivity.md
      - gradients.md
      - jax.md
  - "How to: field data":
      - field-data.md
      - fitting.md
      - troops.md
      - posterior.md
  - "How to: the learner":
      - extending.md
      - own-world.md
      - growing-up.md
      - experiments.md
  - Explanations:
      - play-model.md
      - fit-method.md
      - learner-design.md
      - bridge.md
      - comparison.md
      - architecture.md
  - Results:
      - reproduction.md
      - answers/answers.md
      - learner-results.md
      - findings/findings.md
      - performance.md
  - Reference:
      - glossary.md
      - examples.md
      - models.md
      - worlds.md
      - files.md
      - Commands: commands.md
  - Functions and classes:
      - Writing a model: api-models.md
      - Running a model: api-runs.md
      - Sweeps and slopes: api-sweeps.md
      - Data and fits: api-fits.md
      - Pure functions: api-jax.md
      - The learner: api-learner.md
      - Experiments: api-experiments.md
      - Stored formats: api-files.md
