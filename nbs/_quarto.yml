project:
  type: website

format:
  html:
    theme: [cosmo, styles.scss]
    highlight-style: github
    html-math-method: mathml # the default, MathJax, loads from the internet
    toc: true
    toc-depth: 2
    code-summary: Show the code
    format-links: false
    filters: [pages.lua]
    grid:
      sidebar-width: 290px
      body-width: 860px
      margin-width: 220px

website:
  page-navigation: true
  navbar:
    search: true
  sidebar:
    style: docked
    collapse-level: 2
    contents:
      - text: Overview
        href: index.ipynb
      - demo.ipynb
      # A notebook's number places it: 01 to 19 are lessons, and tuning starts at 20.
      # Without a * straight after the folder, Quarto nests the pages in a second section.
      - section: Mass estimation
        contents: mass/*[01][0-9]_*.ipynb
      - section: Streams
        contents: mass/stream/*[01][0-9]_*.ipynb
      - section: The one-class SVM
        contents: svm/*[01][0-9]_*.ipynb
      - section: Plots
        contents: plots/*[01][0-9]_*.ipynb
      - section: Tables
        contents: tables/*[01][0-9]_*.ipynb
      - section: Time series
        contents: series/*[01][0-9]_*.ipynb
      - section: Learning from a reviewer
        contents: mass/review/*[01][0-9]_*.ipynb
      - storage/01_saving.ipynb
      - section: Guides
        contents:
          - guides/choosing.ipynb
          - guides/tables.ipynb
          - guides/weekly.ipynb
          - guides/monitoring.ipynb
          - guides/dask.ipynb
          - guides/coming_from.ipynb
          - guides/svm_differences.ipynb
      - section: Reference
        contents: reference/*
      - section: Benchmarks
        contents: benchmarks/*.ipynb
      - section: Under the hood
        contents:
          - auto: "{mass,mass/stream,mass/review,svm,plots,tables,series,storage}/[2-9]*.ipynb"
          - auto: internals

filters: [readme.lua]

metadata-files: [nbdev.yml]
