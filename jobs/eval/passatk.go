package eval

import "math"

// Tally counts one problem's samples that have a verdict, and those of them that passed.
type Tally struct {
	Scored, Passed int
	// LeftOut counts those of the scored that the harness drops from n: see Prepared.LeftOut.
	LeftOut int
}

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
		if problem.Passed > 0 {
			sum += passAtK(problem.Scored-problem.LeftOut, problem.Passed, k)
		}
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

// Z95 is how many standard errors a 95% confidence interval reaches to each side.
const Z95 = 1.959964

// Interval is Wilson's 95% confidence interval for a score that is the mean over that many problems. It takes them
// for a draw from all such problems. With several samples for each, the true interval is a little narrower.
func Interval(score float64, problems int) [2]float64 {
	n := float64(problems)
	middle, scale := score+Z95*Z95/(2*n), 1+Z95*Z95/n
	reach := Z95 * math.Sqrt(score*(1-score)/n+Z95*Z95/(4*n*n))
	round := func(bound float64) float64 { return math.Abs(math.Round(bound/scale*1e4)) / 1e4 }
	return [2]float64{round(middle - reach), round(middle + reach)}
}
