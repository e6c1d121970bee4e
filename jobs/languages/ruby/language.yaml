name: ruby
aliases: [rb]
extensions: [.rb]
image: lang-scripting
sources:
  main.rb: "{{.Code}}"
run: [ruby, main.rb]

tests:
  sources:
    # Test frameworks run in an exit hook. This one is added before theirs, so it runs after them.
    # An exit counts as the tests' end only if none of the code's lines led to it.
    main.rb: |
      {{.Code}}
      $kiln_first = __LINE__; at_exit { by_code = ($!&.backtrace_locations || []).any? { |at| at.path == __FILE__ && at.lineno < $kiln_first }; File.write("{{.Reply}}", "{{.Proof}}") if $kiln_read && !by_code }
      {{.Tests}}
      $kiln_read = true

probe:
  good: puts "ok"
  bad: raise "bad"
