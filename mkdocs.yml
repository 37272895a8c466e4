site_name: cytoteach
site_description: Segment nuclei and whole cells in 3D confocal stacks, on a laptop.
strict: true
use_directory_urls: false  # The built site also works from a folder, with no server.
theme:
  name: readthedocs
  highlightjs: false  # It would be loaded from another site.
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - Home: index.md
  - Getting started:
      - Install: install.md
      - The first ten minutes: first-ten-minutes.md
  - Using it:
      - Nuclei: nuclei.md
      - Teaching nuclei: teaching.md
      - Whole cells: cells.md
      - The browser app: app.md
      - Batches: batch.md
      - Clusters: clusters.md
      - Python and notebooks: python.md
      - napari: napari.md
  - Reference:
      - Command line: command-line.md
      - File formats: formats.md
      - Columns of the table: columns.md
      - Stored models and lessons: stored-formats.md
  - Methods and evidence:
      - Accuracy: accuracy.md
      - Speed and memory: performance.md
      - Limits: limits.md
      - The two publications: publications.md
      - The poster's method: poster-method.md
      - Training the built-in model: training.md
  - Contributing: contributing.md
