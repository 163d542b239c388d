site_name: cytozoo
use_directory_urls: false # so that the built pages open from disk

theme:
  name: readthedocs
  highlightjs: false # it would load from the network
  navigation_depth: 2
extra_css: [style.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false # read the source, since importing it would take long
            docstring_section_style: list
            heading_level: 3
            members: false
            members_order: source
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false

markdown_extensions:
  - toc: {permalink: true}
  - codehilite: {guess_lang: false, noclasses: true}

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

nav:
  - Start:
      - Overview: index.md
      - install.md
      - app.md
      - app_outlines.md
      - app_plates.md
      - app_phenotypes.md
  - Tutorials:
      - tutorial_dose_response.md
      - tutorial_few_labels.md
      - tutorial_segmenter.md
      - tutorial_sweep.md
      - tutorial_lightning.md
  - Assays:
      - nuclei.md
      - measurements.md
      - spheroids.md
      - holography.md
      - deformability.md
      - rtdc.md
      - scatter.md
      - flow.md
  - Experiments:
      - batch.md
      - importing.md
      - plates.md
      - quality.md
      - compare.md
  - Using models:
      - checkpoints.md
      - predict.md
      - embed.md
      - explain.md
      - own_code.md
      - export.md
  - Making models:
      - data.md
      - train.md
      - crossval.md
      - phenotyping.md
      - few_shot.md
      - robustness.md
      - segmentation.md
      - sweep.md
      - scale.md
  - Reference:
      - glossary.md
      - files.md
      - outputs.md
      - faults.md
      - api.md
      - credits.md
  - Measured:
      - results.md
      - papers.md
      - speed.md
  - Extending:
      - new_model.md
      - new_datamodule.md
      - new_assay.md
