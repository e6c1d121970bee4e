name: python2
aliases: [py2]
extensions: [.py2]
image: lang-python2
sources:
  main.py: "{{.Code}}"
run: [python2, main.py]

probe:
  good: print "ok"
  bad: raise Exception("bad")
