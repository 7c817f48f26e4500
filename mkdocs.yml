site_name: satcausal
site_description: Exact causal discovery for Python and the command line
use_directory_urls: false  # so that the site can be read from disk

theme:
  name: readthedocs
  highlightjs: false  # it would be loaded from the internet

hooks:
  - docs/site_pages.py

watch:
  - satcausal

plugins:
  - search
  - mkdocstrings:
      custom_templates: docs/templates
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false  # the types are in the signatures
            filters: ["!^_"]
            inherited_members: true
            separate_signature: true
            show_signature_annotations: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - mkdocs-click
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  omitted_files: warn
  anchors: warn

# Paths count from the root of the repository: see docs/site_pages.py.
nav:
  - README.md
  - Walk-throughs:
      - docs/walkthrough-learning.md
      - docs/walkthrough-effect.md
      - docs/walkthrough-ancestors.md
      - docs/walkthrough-progression.md
      - docs/choosing-a-method.md
  - Input:
      - docs/data.md
      - docs/reading-a-table.md
      - docs/knowledge.md
      - docs/independence-tests.md
  - Methods:
      - docs/scores.md
      - docs/score-engines.md
      - docs/discover.md
      - docs/progression.md
      - docs/identifiable-models.md
      - docs/classical-methods.md
      - docs/invariance.md
  - Output:
      - docs/results.md
      - docs/effects.md
      - docs/fitted-models.md
      - docs/graphs.md
      - docs/saving-and-reports.md
  - Proofs and instances:
      - docs/certificates.md
      - docs/export.md
      - instances/README.md
      - encodings/files.md
      - encodings/weighted-facts.md
      - encodings/family-ilp.md
      - encodings/district-ilp.md
      - encodings/imset-ilp.md
      - encodings/certificates.md
  - Research:
      - docs/simulation.md
      - docs/studies.md
      - docs/performance.md
      - docs/accuracy.md
  - Reference:
      - docs/reference.md
      - docs/python.md
      - docs/commands.md
      - docs/algorithms.md
      - docs/architecture.md
      - CHANGELOG.md
