name: r
aliases: [rscript]
extensions: [.r, .R]
image: lang-r
sources:
  main.r: "{{.Code}}"
run: [Rscript, main.r]

tests:
  sources:
    main.r: |
      {{.Code}}
      {{.Tests}}
      local({ reply <- base::file("{{.Reply}}", "w", raw = TRUE); base::cat("{{.Proof}}", file = reply); base::close(reply) })

probe:
  good: cat("ok\n")
  bad: stop("bad")
