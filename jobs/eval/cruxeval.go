package eval

import (
	"errors"
	"regexp"
	"strings"
)

// Prediction is what a sample of CRUXEval gives: a call that leads to the problem's output, or the output of its input.
type Prediction string

// The two tasks.
const (
	PredictInput  Prediction = "input"
	PredictOutput Prediction = "output"
)

// cruxEval is a record of CRUXEval. A sample is an expression.
type cruxEval struct {
	Code   string `json:"code"`
	Input  string `json:"input"`
	Output string `json:"output"`

	predict Prediction
}

// cruxEvalSeconds is that harness's limit for a sample.
const cruxEvalSeconds = 3

// ErrNoPrediction is the fault of reading CRUXEval without Options.Predict.
var ErrNoPrediction = errors.New("CRUXEval has two tasks; say whether the samples predict the input or the output")

func (r *cruxEval) read(p *Problem, options Options) ([]byte, error) {
	if r.predict = options.Predict; r.predict == "" {
		return nil, ErrNoPrediction
	}
	// The program has the assertion, so what explains its failure must come first.
	p.cpuSeconds, p.job = cruxEvalSeconds, testsJob(func(program string) string { return asModule(explainAsserts + program) })
	p.program = func(answer string, _, _ bool) (string, error) {
		answer = r.expressionIn(answer)
		switch {
		case r.predict == PredictInput && !strings.Contains(answer, "f("):
			return "", leftOutError("The answer does not call f.")
		case r.predict == PredictOutput && strings.Contains(answer, "f("+r.Input+")"):
			return "", leftOutError("The answer calls f on the input, where it should give the value.")
		case r.predict == PredictInput && !strings.Contains(blankOutText("python", answer), "f("):
			return "", failureError("The answer does not call f.")
		case evadesComparison(answer):
			return "", failureError("The answer is a condition, where it should be one value.")
		}
		return r.Code + "\nassert " + r.Output + " == " + answer, nil
	}
	return []byte("assert True\n"), nil // The program has the assertion, and this shows that it came to its end.
}

var conditionWord = regexp.MustCompile(`(?:\b|\d)(?:or|if)\b`)

// evadesComparison says whether an answer has an operator that binds less than ==, as in "0 or 1". The harness passes that on any problem.
func evadesComparison(answer string) bool {
	outside, depth := []byte(blankOutText("python", answer)), 0
	for i, character := range outside {
		if depth += nesting(character); depth > 0 {
			outside[i] = ' '
		}
	}
	return conditionWord.Match(outside)
}

var answerTags = regexp.MustCompile(`(?s)^.*\[ANSWER\](.*?)(?:\[/ANSWER\].*)?$`)

// expressionIn takes the side that was asked for from an answer in the form of the benchmark's prompts.
func (r *cruxEval) expressionIn(answer string) string {
	if tagged := answerTags.FindStringSubmatch(answer); tagged != nil {
		answer = strings.TrimSpace(tagged[1])
	}
	blanked := blankOutText("python", answer)
	start := strings.LastIndex("\n"+blanked, "\nassert f(")
	if start < 0 {
		return answer
	}
	start += len("assert ")
	depth := 0
	for i := start; i < len(blanked); i++ {
		depth += nesting(blanked[i])
		if depth > 0 || !strings.HasPrefix(blanked[i:], "==") {
			continue
		}
		if r.predict == PredictInput {
			return strings.TrimSpace(answer[start:i])
		}
		return strings.TrimSpace(answer[i+2:])
	}
	return answer
}

func (r *cruxEval) references() ([]Sample, error) {
	if r.predict == PredictInput {
		return []Sample{{Code: "f(" + r.Input + ")"}}, nil
	}
	return []Sample{{Code: r.Output}}, nil
}

// GuessPrediction tells from a sample of CRUXEval which task it is for. It returns "" if the sample could be for either.
func GuessPrediction(sample *Sample) Prediction {
	switch code := strings.TrimSpace(sample.Code); {
	case sample.missing || strings.Contains(code, "assert f(") || strings.Contains(code, "\n"):
		return ""
	case strings.HasPrefix(code, "f("):
		return PredictInput
	}
	return PredictOutput
}
