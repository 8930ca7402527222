use crate::check;

#[test]
fn strings() {
    check(
        r#"
        [$string(1 / 3), $string(1e21), $string(1e-7), $string("a\n"), $string(["\u0001\""])] ==> ["0.333333333333333","1e+21","1e-7","a\n","[\"\\u0001\\\"\"]"]
        $string({"a": [1], "b": {}}, true) ==> "{\n  \"a\": [\n    1\n  ],\n  \"b\": {}\n}"
        [$length("a😀"), $substring("a😀cd", 1, 2), $substring("abcd", -3), $substring("ab", 5)] ==> [2,"😀c","bcd",""]
        [$substringBefore("a-b-c", "-"), $substringAfter("a-b-c", "-"), $substringAfter("a", "-")] ==> ["a","b-c","a"]
        [$uppercase("straße"), $lowercase("ÀB"), $trim(" a \n b ")] ==> ["STRASSE","àb","a b"]
        [$pad("a", 4, "xy"), $pad("a", -2.5), $pad("abc", 2)] ==> ["axyx","  a","abc"]
        [$contains("abc", "bc"), $contains("abc", /^b/)] ==> [true,false]
        [$split("a,b,c", ",", 2), $split("é😀", "")] ==> ["a","b","é","😀"]
        $join(["a", "b"], ", ") ==> "a, b"
        $join([1]) ==> T0412
        $replace("a.a.a", ".", "$0", 1) ==> "a$0a.a"
        $replace("a", "", "b") ==> D3010
        $uppercase($missing) ==> undefined
        "#,
    );
}

#[test]
fn encodings() {
    check(
        r#"
        [$base64encode("é!"), $base64decode("w6kh"), $base64decode("YQ")] ==> ["w6kh","é!","a"]
        $base64decode("*") ==> D3140
        [$encodeUrl("/a b?é"), $encodeUrlComponent("/a b?'")] ==> ["/a%20b?%C3%A9","%2Fa%20b%3F'"]
        [$decodeUrl("%2F%20%C3%A9"), $decodeUrlComponent("%2F%20")] ==> ["%2F é","/ "]
        $decodeUrl("%C3") ==> D3140
        $decodeUrl("%é") ==> D3140
        "#,
    );
}

#[test]
fn numbers() {
    check(
        r#"
        [$sum([1, 2]), $sum([]), $max([1, 3]), $min([2, 1]), $average([1, 2]), $max([])] ==> [3,0,3,1,1.5]
        [$number("-1.5e1"), $number("0xff"), $number(true)] ==> [-15,255,1]
        $number("1.") ==> D3030
        [$floor(-1.5), $ceil(1.2), $abs(-2), $sqrt(9), $power(2, 10)] ==> [-2,2,2,3,1024]
        [$round(2.5), $round(3.5), $round(2.675, 2), $round(1250, -2)] ==> [2,4,2.68,1200]
        $sqrt(-1) ==> D3060
        $power(10, 400) ==> D3061
        [$formatBase(-255, 16), $formatBase(0, 2)] ==> ["-ff","0"]
        $formatBase(1, 37) ==> D3100
        "#,
    );
}

#[test]
fn arrays_and_objects() {
    check(
        r#"
        [$count($missing), $count("a"), $count($grid)] ==> [0,1,2]
        $append(1, $grid) ==> [1,[1,2],[3]]
        $reverse($sort(["b", "c", "a"])) ==> ["c","b","a"]
        $sort(["bb", "a", "cc", "d"], function($a, $b) { $length($a) > $length($b) }) ==> ["a","d","bb","cc"]
        $sort([1, "a"]) ==> D3070
        ($mixed := $shuffle([1..30]); [$mixed = [1..30], $sort($mixed) = [1..30]]) ==> [false,true]
        $distinct([1, 1.0, "1", {"a": 1, "b": 2}, {"b": 2, "a": 1}]) ==> [1,"1",{"a":1,"b":2}]
        $zip([1, 2, 3], ["a", "b"]) ==> [[1,"a"],[2,"b"]]
        [$keys($makers), $lookup($makers, "by")] ==> ["item","by","Ann","Bo"]
        $spread({"a": 1, "b": 2}) ==> [{"a":1},{"b":2}]
        $merge([{"a": 1, "b": 1}, {"a": 2}]) ==> {"a":2,"b":1}
        $clone($grid) ==> [[1,2],[3]]
        "#,
    );
}

#[test]
fn higher_order() {
    check(
        r#"
        $map([5, 6], function($v, $i, $all) { $v * $i + $count($all) }) ==> [2,8]
        $map([1, [2]], $string) ==> ["1","[2]"]
        $filter([1..4], function($v) { $v % 2 = 0 }) ==> [2,4]
        $single([1, 2], function($v) { $v > 1 }) ==> 2
        $single([1, 2]) ==> D3138
        $single([]) ==> D3139
        $reduce([1..4], function($a, $b) { $a * $b }, 2) ==> 48
        $reduce([1], $abs) ==> D3050
        $each({"a": 1, "b": 2}, function($v, $k) { $k & $v }) ==> ["a1","b2"]
        $sift({"a": 1, "b": 2}, function($v) { $v > 1 }) ==> {"b":2}
        "#,
    );
}

#[test]
fn any_value() {
    check(
        r#"
        [$boolean([0, ""]), $not(0), $exists($missing), $exists(null), $not($missing)] ==> [false,true,false,true]
        $map([null, 1, "", true, [[]], {}, $sum], $type) ==> ["null","number","string","boolean","array","object","function"]
        $error("no") ==> D3137
        $assert(true) ==> undefined
        $assert(false) ==> D3141
        "#,
    );
}

#[test]
fn added_by_aws() {
    check(
        r#"
        $partition([1..5], 2.9) ==> [[1,2],[3,4],[5]]
        $partition(["a"], 3) ==> [["a"]]
        $partition([1], 0) ==> D3137
        [$range(10, 1, -4), $range(1.9, 3.9, 1)] ==> [10,6,2,1,2,3]
        $range(-2.6, -0.5, 1) ==> [-2,-1,0]
        $range(4, 5, 7) ==> 4
        $range(2, 1, 1) ==> undefined
        $range(1, 2, 0) ==> D3137
        $hash("abc", "MD5") ==> "900150983cd24fb0d6963f7d28e17f72"
        ["SHA-1", "SHA-256", "SHA-384", "SHA-512"].$substring($hash("abc", $), 0, 8) ==> ["a9993e36","ba7816bf","cb00753f","ddaf35a1"]
        $hash("abc", "sha1") ==> D3137
        $random(0) ==> 0.730967787376657
        $count($distinct([1..50].$random())[$ >= 0 and $ < 1]) ==> 50
        $count($distinct([$uuid(), $uuid()])[$contains($, /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/)]) ==> 2
        $parse('{"a": [1, null]}').a ==> [1,null]
        $parse("{a}") ==> D3137
        $eval("1") ==> T1006
        "#,
    );
}
