# What the runtime writes on stderr when a checker fails by accident. docs/jobs.md says how these are used.
crash: '(?m)^thread .* panicked at .*\n(.*)'
