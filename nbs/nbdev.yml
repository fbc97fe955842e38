project:
  output-dir: _docs

website:
  title: "massnb"
  site-url: "/"
  description: "Find anomalies with mass estimation and the one-class SVM, taught step by step in notebooks"
  repo-branch: main
  repo-url: ""

format-links:
  - html
  - format: commonmark
    text: Markdown
