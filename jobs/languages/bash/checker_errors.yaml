# What the runtime writes on stderr when a checker fails by accident. docs/jobs.md says how these are used.
load: '(?m)^(?:main\.sh: line \d+: (?:.*: command not found|syntax error near .*|(?:source: |\.: )?[^/\s]\S*: No such file or directory)|ModuleNotFoundError: .*)'
undefined: '(?m)^main\.sh: line \d+: .*: unbound variable'
crash: '(?m)^main\.sh: line \d+: .*'
