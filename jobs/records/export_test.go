package records

// ParseCasesWithin lets a test reach the bound on unpacking with little data.
var ParseCasesWithin = parseCases
