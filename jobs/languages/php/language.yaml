name: php
extensions: [.php]
image: lang-scripting
sources:
  main.php: "{{.Code}}"
run: [php, -d, memory_limit=-1, -d, zend.assertions=1, -d, display_errors=stderr, -d, log_errors=0, main.php]

tests:
  sources:
    main.php: |
      {{replace `\?>\s*\z` "" .Code}}
      {{replace `\A\s*<\?php|\?>\s*\z` "" .Tests}}
      ;file_put_contents("{{.Reply}}", "{{.Proof}}");

probe:
  good: <?php echo "ok\n";
  bad: <?php throw new Exception();
