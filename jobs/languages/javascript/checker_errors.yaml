# What the runtime writes on stderr when a checker fails by accident. docs/jobs.md says how these are used.
# A syntax error counts only from Node's loader, since JSON.parse throws one for a bad answer.
load: '(?m)^(?:(SyntaxError: .*)(?:\n[^ \n].*|\n)*\n    at .*node:|Error(?: \[\w+\])?: (?:Cannot find (?:module|package)|No such built-in module|require\(\) of ES Module).*)'
undefined: '(?m)^ReferenceError: .*'
crash: '(?m)^(?:TypeError\b.*|Error: ENOENT.*)'
