<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite name="pytest" errors="3" failures="8" skipped="3" tests="20" time="0.679" timestamp="2026-12-31T11:27:15.555649" hostname="host"><testcase classname="" name="tests.test_skipped_module" time="0.000"><skipped message="collection skipped">('/checkout/tests/test_skipped_module.py', 2, "Skipped: could not import 'absent': No module named 'absent'")</skipped></testcase><testcase classname="" name="tests.test_unloadable" time="0.000"><error message="collection failure">ImportError while importing test module '/checkout/tests/test_unloadable.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/usr/lib/python3.11/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
tests/test_unloadable.py:1: in &lt;module&gt;
    from shop import absent
E   ImportError: cannot import name 'absent' from 'shop' (/checkout/shop/__init__.py)</error></testcase><testcase classname="tests.test_cart" name="test_passes" time="0.004" /><testcase classname="tests.test_cart" name="test_fails" time="0.001"><failure message="AssertionError: NameError: name 'x' is not defined&#10;assert 1 == 2">tests/test_cart.py:6: in test_fails
    def test_fails(): assert 1 == 2, "NameError: name 'x' is not defined"
E   AssertionError: NameError: name 'x' is not defined
E   assert 1 == 2</failure></testcase><testcase classname="tests.test_cart" name="test_prints_control_characters" time="0.001"><failure message="ValueError: #x1B[31mred#x00">tests/test_cart.py:7: in test_prints_control_characters
    def test_prints_control_characters(): raise ValueError("\x1b[31mred\x00")
E   ValueError: #x1B[31mred#x00</failure></testcase><testcase classname="tests.test_cart" name="test_missing_function" time="0.001"><failure message="AttributeError: module 'shop' has no attribute 'total'">tests/test_cart.py:8: in test_missing_function
    def test_missing_function(): shop.total()
E   AttributeError: module 'shop' has no attribute 'total'</failure></testcase><testcase classname="tests.test_cart" name="test_missing_method" time="0.007"><failure message="AttributeError: 'Cart' object has no attribute 'total'">tests/test_cart.py:9: in test_missing_method
    def test_missing_method(): shop.Cart().total()
E   AttributeError: 'Cart' object has no attribute 'total'</failure></testcase><testcase classname="tests.test_cart" name="test_attribute_of_none" time="0.010"><failure message="AttributeError: 'NoneType' object has no attribute 'total'">tests/test_cart.py:10: in test_attribute_of_none
    def test_attribute_of_none(): None.total()
E   AttributeError: 'NoneType' object has no attribute 'total'</failure></testcase><testcase classname="tests.test_cart" name="test_missing_import" time="0.018"><failure message="ImportError: cannot import name 'total' from 'shop' (/checkout/shop/__init__.py)">tests/test_cart.py:11: in test_missing_import
    def test_missing_import(): from shop import total
E   ImportError: cannot import name 'total' from 'shop' (/checkout/shop/__init__.py)</failure></testcase><testcase classname="tests.test_cart" name="test_missing_patch" time="0.001"><failure message="AttributeError: &lt;module 'shop' from '/checkout/shop/__init__.py'&gt; has no attribute 'total'">tests/test_cart.py:12: in test_missing_patch
    def test_missing_patch(monkeypatch): monkeypatch.setattr(shop, "total", 1)
E   AttributeError: &lt;module 'shop' from '/checkout/shop/__init__.py'&gt; has no attribute 'total'</failure></testcase><testcase classname="tests.test_cart" name="test_skipped" time="0.001"><skipped type="pytest.skip" message="unconditional skip">/checkout/tests/test_cart.py:14: unconditional skip</skipped></testcase><testcase classname="tests.test_cart" name="test_expected_to_fail" time="0.001"><skipped type="pytest.xfail" message="" /></testcase><testcase classname="tests.test_cart" name="test_values[1]" time="0.001" /><testcase classname="tests.test_cart" name="test_values[a b]" time="0.005" /><testcase classname="tests.test_cart" name="test_values[\xe9]" time="0.004" /><testcase classname="tests.test_cart" name="test_values[/checkout/tests/test_cart.py]" time="0.001" /><testcase classname="tests.test_cart" name="test_teardown" time="0.001"><error message="failed on teardown with &quot;OSError: teardown&quot;">tests/test_cart.py:26: in leaks
    raise OSError("teardown")
E   OSError: teardown</error></testcase><testcase classname="tests.test_cart" name="test_fails_twice" time="0.001"><failure message="assert False">tests/test_cart.py:29: in test_fails_twice
    def test_fails_twice(leaks): assert False
E   assert False</failure></testcase><testcase classname="tests.test_cart" name="test_fails_twice" time="0.000"><error message="failed on teardown with &quot;OSError: teardown&quot;">tests/test_cart.py:26: in leaks
    raise OSError("teardown")
E   OSError: teardown</error></testcase><testcase classname="tests.test_cart.TestCart" name="test_method" time="0.009" /></testsuite></testsuites>