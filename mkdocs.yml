site_name: hierddm
site_description: Bayesian hierarchical sequential sampling models of two-choice decisions
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions: [tables, pymdownx.superfences, pymdownx.highlight]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            inherited_members: true
            members_order: source
            filters: ["!^_"]
            docstring_options: { warn_unknown_params: false }
nav:
  - index.md
  - tutorial.md
  - cookbook.md
  - migrating.md
  - Guide:
      - data.md
      - programs.md
      - models.md
      - sampling.md
      - results.md
      - checking.md
      - point-fits.md
      - studies.md
      - long-runs.md
      - command-line.md
  - Families:
      - families/wiener.md
      - families/ou.md
      - families/accumulator.md
      - families/poisson.md
      - families/neural.md
  - Evidence:
      - real-data.md
      - paper.md
      - validation.md
      - false-findings.md
      - reading-checks.md
      - performance.md
  - api.md
  - architecture.md
