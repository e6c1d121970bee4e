name: haskell
aliases: [hs]
extensions: [.hs]
image: lang-haskell
sources:
  main.hs: "{{.Code}}"
compile: [ghc, -v0, -O2, main.hs, -o, main]
outputs: [main]
run: [./main]

tests:
  sources:
    # The tests hold main.
    main.hs: |
      {{.Code}}
      {{.Tests}}

      kilnMain :: IO ()
      kilnMain = main >> appendFile "{{.Reply}}" "{{.Proof}}"
  compile: [ghc, -v0, -main-is, kilnMain, main.hs, -o, main]

probe:
  good: main = putStrLn "ok"
  bad: 'main = error "bad" :: IO ()'
