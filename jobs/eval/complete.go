package eval

import (
	"regexp"
	"slices"
	"strings"
)

// complete joins a completion to the prompt, and returns the program. A chat model
// that is asked to continue a function often writes the whole function again.
// From the prompt, such a completion gets only the helper functions that it may rely on.
func (p *Problem) complete(code string) string {
	switch {
	case p.prompt == "":
		return code
	case p.language == "python":
		return p.completePython(code)
	case !p.defines(code) || closesOuterBlock(p.language, code) && !p.startsWithJavaMethod(code):
		return p.prompt + code
	}
	inPrompt := definitionsIn(p.language, p.prompt)
	own := slices.IndexFunc(inPrompt, func(d definition) bool { return d.name == p.entryPoint })
	if own < 0 {
		return code
	}
	inCode := map[string]bool{}
	for _, d := range definitionsIn(p.language, code) {
		inCode[d.name] = true
	}
	var missing []string
	for i, helper := range inPrompt[:own] {
		if !inCode[helper.name] {
			missing = append(missing, p.prompt[helper.start:inPrompt[i+1].start])
		}
	}
	helpers := strings.Join(missing, "")
	preamble := p.prompt[:inPrompt[0].start]
	switch p.language {
	case "java":
		return p.completeJava(preamble, helpers, code)
	case "cpp":
		return strings.Join(cppRepeatable.FindAllString(preamble, -1), "") + helpers + code
	case "go", "rust":
		return code + "\n" + helpers // Imports and inner attributes must stay first.
	}
	return helpers + code
}

// cppRepeatable matches the lines of a prompt's preamble that do no harm if the code has them too.
var cppRepeatable = regexp.MustCompile(`(?m)^(?:# *include|using |typedef [^{\n]*;).*\n`)

// completeJava puts the helpers beside the code's methods. Methods that have no class go into the prompt's class.
func (p *Problem) completeJava(preamble, helpers, code string) string {
	if javaClass.MatchString(code) {
		methods := definitionsIn("java", code)
		at := methods[slices.IndexFunc(methods, func(d definition) bool { return d.name == p.entryPoint })].start
		return code[:at] + helpers + code[at:]
	}
	program := javaImports(code) + preamble + helpers + javaImport.ReplaceAllString(code, "")
	if closesOuterBlock("java", code) {
		return program
	}
	return program + "\n}"
}

// startsWithJavaMethod reports whether code starts with a method's definition. Such code is no
// method's body, even if it ends with the class's closing brace as a body does.
func (p *Problem) startsWithJavaMethod(code string) bool {
	if p.language != "java" {
		return false
	}
	before := blankOutText("java", code)[:definitionsIn("java", code)[0].start]
	return strings.TrimSpace(javaImport.ReplaceAllString(before, "")) == ""
}

// completePython relies on Python letting a function be defined again.
func (p *Problem) completePython(code string) string {
	isBody := indented.MatchString(code)
	switch {
	case isBody || !p.defines(code):
		return p.prompt + code
	case strings.HasSuffix(strings.TrimSpace(p.prompt), ":"):
		return strings.TrimRight(p.prompt, " \t\r\n") + " pass\n" + code
	}
	return p.prompt + "\n" + code
}

// definition is a function, and the offset of its first line.
type definition struct {
	name  string
	start int
}

// definitionsIn leaves out main, which is never under test.
func definitionsIn(language, code string) []definition {
	found := slices.DeleteFunc(allDefinitionsIn(language, code), func(d definition) bool { return d.name == "main" })
	if len(found) == 0 {
		return nil
	}
	return found
}

func allDefinitionsIn(language, code string) (found []definition) {
	pattern := definitionPatterns[language]
	if pattern == nil {
		return nil
	}
	// Blanking out is sure only in these. In the others, a definition starts in the first column, where no comment does.
	if slices.Contains([]string{"javascript", "typescript", "go", "rust", "java", "csharp", "cpp", "d", "scala"}, language) {
		code = blankOutText(language, code)
	}
	for _, match := range pattern.FindAllStringSubmatchIndex(code, -1) {
		found = append(found, definition{code[match[2]:match[3]], match[0]})
	}
	return found
}

func defines(language, code, name string) bool {
	return slices.ContainsFunc(definitionsIn(language, code), func(d definition) bool { return d.name == name })
}

func (p *Problem) defines(code string) bool { return defines(p.language, code, p.entryPoint) }

// closesOuterBlock says whether code has a closing brace that is not its own, as a function's body does.
func closesOuterBlock(language, code string) bool {
	depth := 0
	for _, r := range blankOutText(language, code) {
		switch r {
		case '{':
			depth++
		case '}':
			depth--
			if depth < 0 {
				return true
			}
		}
	}
	return false
}
