<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="cart" tests="4" failures="1" errors="1" skipped="1">
    <testcase classname="tests.cart" name="test_empty" time="0.001"/>
    <testcase classname="tests.cart" name="test_yen" file="tests/cart.py" line="31">
      <failure message="assert '1,200.0円' == '1,200円'">def test_yen():
&gt;   assert price(1200, "JPY") == "1,200円"
E   AssertionError</failure>
    </testcase>
    <testcase classname="tests.cart" name="test_checkout">
      <error message="fixture 'db' failed"><![CDATA[ConnectionRefusedError: <db:5432>]]></error>
    </testcase>
    <testcase classname="tests.cart" name="test_tax"><skipped message="no rates"/></testcase>
  </testsuite>
</testsuites>
