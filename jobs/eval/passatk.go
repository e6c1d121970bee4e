package eval

// Tally counts one problem's samples that have a verdict, and those of them that passed.
type Tally struct{ Scored, Passed int }

// MeanPassAtK estimates pass@k over the problems. There is no estimate if there
// are no problems, or if one of them has fewer than k scored samples.
func MeanPassAtK(problems []Tally, k int) (estimate float64, ok bool) {
	if len(problems) == 0 {
		return 0, false
	}
	sum := 0.0
	for _, problem := range problems {
		if problem.Scored < k {
			return 0, false
		}
		sum += passAtK(problem.Scored, problem.Passed, k)
	}
	return sum / float64(len(problems)), true
}

// passAtK is the chance that k samples drawn from n, of which c pass, include a
// pass: 1 − C(n−c, k) / C(n, k). As a product it cannot overflow.
func passAtK(n, c, k int) float64 {
	if k == 1 {
		return float64(c) / float64(n)
	}
	allFail := 1.0
	for drawn := 0; drawn < k && allFail > 0; drawn++ {
		allFail *= float64(n-c-drawn) / float64(n-drawn)
	}
	return 1 - allFail
}
