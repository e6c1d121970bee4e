<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="4" failures="1" errors="0" time="0.65">
  <testsuite name="cart" errors="0" failures="1" skipped="1" timestamp="2026-12-25T03:29:53" time="0.466" tests="4">
    <testcase classname="cart is empty" name="cart is empty" time="0.001">
    </testcase>
    <testcase classname="cart adds up" name="cart adds up" time="0.011">
      <failure>Error: expect(received).toBe(expected) // Object.is equality

Expected: 3
Received: 2
    at Object.toBe (/work/cart.test.js:1:86)</failure>
    </testcase>
    <testcase classname="cart later" name="cart later" time="0">
      <skipped/>
    </testcase>
    <testcase classname=" alone" name=" alone" time="0.001">
    </testcase>
  </testsuite>
</testsuites>
