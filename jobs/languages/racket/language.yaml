name: racket
aliases: [rkt]
extensions: [.rkt]
image: lang-racket
sources:
  main.rkt: "{{.Code}}"
run: [racket, main.rkt]

tests:
  sources:
    # A failed check of RackUnit's is only logged.
    main.rkt: |
      {{.Code}}
      {{.Tests}}
      (require (only-in rackunit/log [test-log kiln-log]) (prefix-in kiln: racket/base))
      (kiln:unless (kiln:zero? (kiln:car (kiln-log))) (kiln:exit 1))
      (kiln:call-with-output-file "{{.Reply}}" #:exists (kiln:quote append) (kiln:lambda (reply) (kiln:display "{{.Proof}}" reply)))

probe:
  good: "#lang racket/base\n(displayln \"ok\")"
  bad: "#lang racket/base\n(error \"bad\")"
