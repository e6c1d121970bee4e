name: cpp
extends: c
aliases: [c++, cxx, cc, g++]
extensions: [.cpp, .cc, .cxx]
sources:
  main.cpp: "{{.Code}}"
compile: [bash, "{{.Support}}/compile.sh", cpp]

tests:
  sources:
    main.cpp: "{{.Code}}"
    kiln_tests.cpp: '{{.Render "tests.tmpl"}}'
