# `nox -s docs` builds the manual as a site, and `mkdocs serve` shows it while you write.
site_name: waferlab
site_description: An open wafer-scale processor to read, change, simulate and put on an FPGA
site_dir: build/site
use_directory_urls: false # so that the pages also open from disk

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [docs/repository_links.py]
exclude_docs: |
  /repository_links.py
  __pycache__/

theme:
  name: material
  font: false # the default fonts come from the network
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
      toggle: { icon: material/weather-night, name: Use dark colors }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey
      toggle: { icon: material/weather-sunny, name: Use light colors }

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors are those of GitHub, so one link serves the site and the repository.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.typing] # which holds waferlab/ as it is installed
          options:
            filters: ["!^_", "!^elaborate$"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: index.md
  - Getting started: getting-started.md
  - Tutorials:
      - tutorials/halo-exchange.md
      - tutorials/hang.md
      - tutorials/new-instruction.md
      - tutorials/training.md
  - How-to:
      - how-to/programs.md
      - how-to/writing-a-kernel.md
      - how-to/assembly-examples.md
      - how-to/debugging.md
      - how-to/waves.md
      - how-to/profiling.md
      - how-to/large-layouts.md
      - how-to/large-meshes.md
      - how-to/extrapolation.md
      - how-to/predicting-training.md
      - how-to/defect-repair.md
      - how-to/changing-the-tile.md
      - how-to/fuzzing.md
      - how-to/benches.md
      - how-to/verilog.md
      - how-to/fpga.md
      - how-to/analyser.md
      - how-to/adding-a-machine.md
      - how-to/grids.md
  - How it works:
      - how-it-works/tile.md
      - how-it-works/core.md
      - how-it-works/fabric.md
      - how-it-works/tensors.md
      - how-it-works/engine.md
      - how-it-works/lockstep.md
      - how-it-works/diagnostics.md
      - how-it-works/laws.md
      - how-it-works/host-bandwidth.md
      - how-it-works/weight-streaming.md
      - how-it-works/cluster.md
      - how-it-works/csl-compiler.md
      - how-it-works/verification.md
      - how-it-works/measurements.md
      - how-it-works/silicon.md
  - Tensix:
      - tensix/tutorial.md
      - tensix/built-in.md
      - tensix/ttnn.md
      - tensix/compatibility.md
      - tensix/kernels.md
      - tensix/compute-api.md
      - tensix/device.md
      - tensix/debugging.md
      - tensix/presets.md
      - tensix/worker.md
      - tensix/compute.md
      - tensix/arithmetic.md
      - tensix/noc.md
      - tensix/silicon.md
      - tensix/speed.md
      - tensix/lockstep.md
      - tensix/instructions.md
  - Sunway:
      - sunway/tutorial.md
      - sunway/built-in.md
      - sunway/compilers.md
      - sunway/athread.md
      - sunway/sharing.md
      - sunway/openacc.md
      - sunway/mpi.md
      - sunway/compatibility.md
      - sunway/running.md
      - sunway/debugging.md
      - sunway/reports.md
      - sunway/presets.md
      - sunway/cores.md
      - sunway/arithmetic.md
      - sunway/memory.md
      - sunway/silicon.md
      - sunway/speed.md
      - sunway/lockstep.md
      - sunway/instructions.md
  - Reference:
      - glossary.md
      - CSL:
          - reference/compatibility.md
          - reference/csl.md
          - reference/descriptors.md
          - reference/libraries.md
          - reference/cslc.md
          - reference/host.md
          - reference/sdklayout.md
          - reference/core-files.md
      - reference/cstorch.md
      - reference/cstorch-optimizers.md
      - reference/tensor-graph.md
      - reference/assembly.md
      - reference/instructions.md
      - reference/run.md
      - reference/program.md
      - reference/device.md
      - reference/kernels.md
      - reference/options.md
      - reference/presets.md
      - reference/simulators.md
      - reference/bridge.md
      - reference/api.md
      - repository/CHANGELOG.md
      - repository/CONTRIBUTING.md
