name: lisp
aliases: [common-lisp, sbcl]
extensions: [.lisp]
image: lang-scripting
sources:
  main.lisp: "{{.Code}}"
run: [sbcl, --script, main.lisp]

probe:
  good: (format t "ok~%")
  bad: (error "bad")
