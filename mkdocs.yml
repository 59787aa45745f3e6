site_name: fluxbroker
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the default fonts come from Google's servers
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css: [manual.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search:
      separator: '[\s\-_.,:=/()]+' # so that "max age" finds --max-age and max_age_days
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            show_root_heading: true
            show_source: false
            docstring_section_style: list
            show_bases: false
            show_signature_annotations: true
            separate_signature: true
            merge_init_into_class: true

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - Getting started:
      - guide/brokers.md
      - guide/answers.md
      - guide/finding.md
  - Observing:
      - guide/observing.md
      - guide/scanning.md
      - guide/marks.md
      - guide/filters.md
      - guide/skymaps.md
      - guide/handover.md
  - Your own data:
      - guide/classify.md
      - guide/studies.md
      - guide/archives.md
      - guide/python.md
      - guide/catalogs.md
      - guide/own-model.md
  - Operating:
      - operate/running.md
      - operate/promise.md
      - operate/web.md
      - operate/deployment.md
      - performance.md
  - Reference:
      - reference/glossary.md
      - reference/conditions.md
      - reference/targets.md
      - reference/settings.md
      - reference/context.md
      - reference/formats.md
      - reference/surveys.md
      - reference/output.md
      - reference/http.md
      - reference/python.md
  - Models:
      - models/method.md
      - models/lsst.md
      - models/checks.md
      - models/ztf.md
      - models/thresholds.md
      - models/forecast.md
      - models/paper.md
      - models/catalog.md
      - training.md
      - reproduction.md
  - Developing:
      - architecture.md
      - contributing.md
