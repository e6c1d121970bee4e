name: python
aliases: [py, python3, py3]
extensions: [.py]
image: base
sources:
  main.py: "{{.Code}}"
run: [python3, main.py]
shared: [python3, "{{.Support}}/shared_cases.py", main.py]

tests:
  sources:
    # Plain statements run as they are. Other tests go through run_tests.py, which takes longer to start.
    # The last line needs the one before the tests, so code cannot hide them in a string.
    main.py: |
      {{.Code}}
      {{if or (match `exit|Exit|quit|unittest|pytest|doctest|(?:def t|class T)est` .Tests) (not (match `(?m)^(?:assert|if |for |while |with |try|[\w.]+\()` .Tests)) -}}
      __name__ == "__main__" and __import__("runpy").run_path("{{.Support}}/run_tests.py")["run"](globals(), "{{.Reply}}", b"{{.Proof}}")
      {{.Tests}}
      {{- else -}}
      __kiln_os = __import__("posix")
      {{.Tests}}
      __name__ == "__main__" and __kiln_os.write(__kiln_os.open("{{.Reply}}", 1), b"{{.Proof}}")
      {{- end}}

entry_point:
  sources:
    solution.py: "{{.Code}}"
    main.py: |
      {{.Include "call_entry_point.py"}}
      call("{{.EntryPoint}}", "{{.Reply}}")

session: [python3, -I, -S, "{{.Support}}/session.py", "{{.Reply}}"]

warm:
  cold_env: [PYTHON]
  shared_env:
    PYTHONINTMAXSTRDIGITS: "0"
  env:
    PYTHONPATH: "{{.Support}}"
    KILN_PRELOAD: math itertools operator heapq bisect collections functools enum re string copy typing random
  variants:
    - mention: numpy
      env:
        KILN_PRELOAD_MORE: numpy

probe:
  good: print("ok")
  bad: raise ValueError
