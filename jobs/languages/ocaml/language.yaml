name: ocaml
aliases: [ml]
extensions: [.ml]
image: lang-ocaml
sources:
  main.ml: "{{.Code}}"
compile: [ocamlopt, -w, -a, -I, +str, -I, +unix, str.cmxa, unix.cmxa, main.ml, -o, main]
outputs: [main]
run: [./main]

tests:
  sources:
    main.ml: |
      {{.Code}}
      ;;{{.Tests}}
      ;;let reply = Stdlib.open_out_gen [Stdlib.Open_wronly] 0 "{{.Reply}}" in Stdlib.output_string reply "{{.Proof}}"; Stdlib.close_out reply

probe:
  good: print_endline "ok"
  bad: failwith "bad"
