site_name: dialin
theme: {name: readthedocs, highlightjs: false}
extra_css: [site.css]
markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
hooks: [docs/hooks.py]
exclude_docs: "*.py*"
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: {warnings: false}
            heading_level: 3
            merge_init_into_class: true
            show_root_heading: true
            show_source: false
            filters: ["!^_"]
nav:
  - Overview: index.md
  - Seek:
      - In Python: seek.md
      - Peaks, knees and changes: peaks.md
      - With any command: seek-command.md
      - Bisect a noisy change: bisect.md
  - Plan:
      - From a model: plan.md
      - From a log: plan-from-log.md
      - Any MDP: mdp.md
  - Choose:
      - Chooser: choose.md
      - Replay on your data: replay.md
  - Track:
      - Tracker: track.md
  - Deploy:
      - Studies: studies.md
      - Server: server.md
      - Dashboard and reports: dashboard.md
  - Research:
      - Learning automata: automata.md
      - Experiments: experiments.md
      - Gymnasium: gymnasium.md
  - Reference:
      - Commands: commands.md
      - Python API: api.md
      - Tables: tables.md
      - Benchmarks: benchmarks.md
  - Methods:
      - Seek: methods/seek.md
      - Peaks and changes: methods/peaks.md
      - Classical root finders: methods/classical.md
      - Plan: methods/plan.md
      - Solver and fitting: methods/mdp.md
      - Cycles: methods/cycles.md
      - Track: methods/track.md
      - Automata: methods/automata.md
      - Store: methods/studies.md
  - Develop:
      - Architecture: architecture.md
      - A learner of your own: own-learner.md
