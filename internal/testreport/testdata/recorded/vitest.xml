<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="15" failures="5" errors="0" time="0.036596894">
    <testsuite name="cart.test.js" timestamp="2026-12-31T11:23:11.505Z" hostname="host" tests="11" failures="3" errors="0" skipped="3" time="0.023055132">
        <testcase classname="cart.test.js" name="passes" time="0.003596133">
        </testcase>
        <testcase classname="cart.test.js" name="fails" time="0.011184782">
            <failure message="expected &apos;x is not a function&apos; to be 2 // Object.is equality" type="AssertionError">
AssertionError: expected &apos;x is not a function&apos; to be 2 // Object.is equality

- Expected: 
2

+ Received: 
&quot;x is not a function&quot;

 ❯ cart.test.js:3:51
            </failure>
        </testcase>
        <testcase classname="cart.test.js" name="missing function" time="0.001212353">
            <failure message="(0 , total) is not a function" type="TypeError">
TypeError: (0 , total) is not a function
 ❯ cart.test.js:4:37
            </failure>
        </testcase>
        <testcase classname="cart.test.js" name="missing name" time="0.001000346">
            <failure message="sum is not defined" type="ReferenceError">
ReferenceError: sum is not defined
 ❯ cart.test.js:5:28
            </failure>
        </testcase>
        <testcase classname="cart.test.js" name="skipped" time="0">
            <skipped/>
        </testcase>
        <testcase classname="cart.test.js" name="to do" time="0">
            <skipped/>
        </testcase>
        <testcase classname="cart.test.js" name="expected to fail" time="0.003326778">
        </testcase>
        <testcase classname="cart.test.js" name="twice" time="0">
            <skipped/>
        </testcase>
        <testcase classname="cart.test.js" name="twice" time="0.00022964">
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; total of 1" time="0.00017555">
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; total of 2" time="0.00013328">
        </testcase>
    </testsuite>
    <testsuite name="hook.test.js" timestamp="2026-12-31T11:23:11.545Z" hostname="host" tests="3" failures="1" errors="0" skipped="1" time="0.013541762">
        <testcase classname="hook.test.js" name="suite &gt; after the hook" time="0">
            <skipped/>
        </testcase>
        <testcase classname="hook.test.js" name="rejects later" time="0.003894112">
        </testcase>
        <testcase classname="hook.test.js" name="suite" time="0.008050997">
            <failure message="hook" type="Error">
Error: hook
 ❯ hook.test.js:2:27
            </failure>
        </testcase>
    </testsuite>
    <testsuite name="unloadable.test.js" timestamp="2026-12-31T11:23:11.553Z" hostname="host" tests="1" failures="1" errors="0" skipped="0" time="0">
        <testcase classname="unloadable.test.js" name="unloadable.test.js" time="0">
            <failure message="Cannot find module &apos;./absent.js&apos; imported from &apos;/checkout/unloadable.test.js&apos;" type="Error">
Error: Cannot find module &apos;./absent.js&apos; imported from &apos;/checkout/unloadable.test.js&apos;
 ❯ unloadable.test.js:1:1

⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯
Serialized Error: { code: &apos;ERR_MODULE_NOT_FOUND&apos; }
Caused by: Error: Failed to load url ./absent.js (resolved id: ./absent.js) in /checkout/unloadable.test.js. Does the file exist?
 ❯ loadAndTransform ../../../../runners/node_modules/vite/dist/node/chunks/dep-DBxKXgDP.js:35725:17
            </failure>
        </testcase>
    </testsuite>
</testsuites>
