<testsuite name="cart"><testcase name="test_empty"
