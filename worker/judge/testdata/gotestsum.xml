<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="5" failures="3" errors="0" time="1.040859">
	<testsuite tests="0" failures="0" time="0.000000" name="" timestamp="2026-12-25T03:30:19Z">
		<properties>
			<property name="go.version" value="go1.26.8 linux/amd64"></property>
		</properties>
	</testsuite>
	<testsuite tests="0" failures="0" time="0.000000" name="example.com/shop/broken" timestamp="2026-12-25T03:30:19Z">
		<properties>
			<property name="go.version" value="go1.26.8 linux/amd64"></property>
		</properties>
		<testcase classname="" name="TestMain" time="0.000000">
			<failure message="Failed" type="">FAIL&#x9;example.com/shop/broken [build failed]&#xA;</failure>
		</testcase>
	</testsuite>
	<testsuite tests="5" failures="2" time="0.009000" name="example.com/shop/calc" timestamp="2026-12-25T03:30:19Z">
		<properties>
			<property name="go.version" value="go1.26.8 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/shop/calc" name="TestAdd/big" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestAdd/big&#xA;    calc_test.go:3: got 2, want 3&#xA;--- FAIL: TestAdd/big (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/calc" name="TestAdd" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestAdd&#xA;--- FAIL: TestAdd (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/calc" name="TestLater" time="0.000000">
			<skipped message="=== RUN   TestLater&#xA;    calc_test.go:4: later&#xA;--- SKIP: TestLater (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.com/shop/calc" name="TestAdd/small_one" time="0.000000"></testcase>
		<testcase classname="example.com/shop/calc" name="TestSub" time="0.000000"></testcase>
	</testsuite>
</testsuites>
