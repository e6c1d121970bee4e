name: prolog
aliases: [swipl]
extensions: [.pro]
image: lang-scripting
sources:
  main.pl: "{{.Code}}"
# The program defines main, and may have other files beside it.
run: [swipl, --quiet, --no-tty, -g, "expand_file_name('*.pl', Files), load_files(Files, [if(not_loaded)]), prompt(_, ''), main", -t, halt, --]

probe:
  good: main :- write(ok), nl.
  bad: main :- fail.
