<testsuite name="cart" tests="2">
  <testcase classname="tests.cart" name="test_empty"/>
  <testcase classname="tests.cart" name="test_yen"/>
</testsuite>
