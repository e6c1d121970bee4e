name: python
aliases: [py, python3, py3]
extensions: [.py]
image: base
sources:
  main.py: "{{.Code}}"
run: [python3, main.py]
probe:
  good: print("ok")
  bad: raise ValueError
