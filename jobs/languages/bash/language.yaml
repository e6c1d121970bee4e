name: bash
aliases: [sh, shell]
extensions: [.sh, .bash]
image: base
sources:
  main.sh: "{{.Code}}"
run: [bash, main.sh]

tests:
  sources:
    # The script's status stays that of the tests' last command. tests.sh defines __kiln_end.
    main.sh: |
      {{.Code}}

      __kiln_proof={{.Proof}} __kiln_reply={{.Reply}} __kiln_first=$LINENO; . {{.Support}}/tests.sh
      {{.Tests}}

      __kiln_end $?

probe:
  good: echo ok
  bad: exit 3
