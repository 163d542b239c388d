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
  - Tutorials:
      - tutorial_dose_response.md
      - tutorial_few_labels.md
      - tutorial_segmenter.md
      - tutorial_sweep.md
      - tutorial_lightning.md
  - Assays:
      - deformability.md
      - rtdc.md
      - scatter.md
      - flow.md
      - holography.md
      - spheroids.md
      - nuclei.md
      - importing.md
      - measurements.md
      - plates.md
      - quality.md
      - batch.md
      - compare.md
  - The zoo:
      - predict.md
      - own_code.md
      - embed.md
      - data.md
      - train.md
      - robustness.md
      - few_shot.md
      - phenotyping.md
      - crossval.md
      - segmentation.md
      - explain.md
      - export.md
      - sweep.md
      - scale.md
  - Reference:
      - api.md
      - glossary.md
      - files.md
      - outputs.md
      - checkpoints.md
      - faults.md
      - credits.md
  - Measured:
      - results.md
      - papers.md
      - speed.md
  - Extending:
      - new_model.md
      - new_datamodule.md
      - new_assay.md
