name: perl
aliases: [pl]
extensions: [.pl]
image: lang-scripting
sources:
  main.pl: "{{.Code}}"
run: [perl, main.pl]

tests:
  sources:
    main.pl: |
      {{.Code}}
      ;{{.Tests}}
      ;open(my $kiln_reply, ">", "{{.Reply}}"); print $kiln_reply "{{.Proof}}"; close($kiln_reply);

probe:
  good: print "ok\n";
  bad: die;
