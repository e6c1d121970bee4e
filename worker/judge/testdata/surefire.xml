<?xml version="1.0" encoding="UTF-8"?>
<testsuite version="3.0" name="shop.CartTest" time="0.254" tests="6" errors="0" skipped="1" failures="3">
  <properties>
  </properties>
  <testcase name="empty" classname="shop.CartTest" time="0.027"/>
  <testcase name="flaky" classname="shop.CartTest" time="0.016">
    <flakyFailure type="java.lang.AssertionError">
      <stackTrace><![CDATA[java.lang.AssertionError
	at shop.CartTest.flaky(CartTest.java:6)
]]></stackTrace>
    </flakyFailure>
  </testcase>
  <testcase name="later" classname="shop.CartTest" time="0.0">
    <skipped message="later"/>
  </testcase>
  <testcase name="total" classname="shop.CartTest" time="0.0">
    <failure message="expected:&lt;3&gt; but was:&lt;2&gt;" type="java.lang.AssertionError"><![CDATA[java.lang.AssertionError: expected:<3> but was:<2>
	at shop.CartTest.total(CartTest.java:5)
]]></failure>
    <rerunFailure message="expected:&lt;3&gt; but was:&lt;2&gt;" type="java.lang.AssertionError">
      <stackTrace><![CDATA[java.lang.AssertionError: expected:<3> but was:<2>
	at shop.CartTest.total(CartTest.java:5)
]]></stackTrace>
    </rerunFailure>
  </testcase>
</testsuite>
