# What the runtime writes on stderr when a checker fails by accident. docs/jobs.md says how these are used.
# A syntax error counts only in a file, since eval and ast.literal_eval raise one for a bad answer.
load: '(?m)^(?:  File "[^<].*\n(?:    .*\n)*((?:Syntax|Indentation|Tab)Error: .*)|SyntaxError: (?:Non-UTF-8|encoding problem|source code cannot).*|(?:ModuleNotFound|Import)Error: .*|NameError: .* forget to import .*)'
undefined: '(?m)^NameError: .*'
crash: '(?m)^(?:(?:Attribute|Type|Index|Key|FileNotFound|ZeroDivision)Error: .*|ValueError: .* values to unpack.*)'
