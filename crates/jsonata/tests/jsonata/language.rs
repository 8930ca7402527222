use crate::check;

#[test]
fn operators() {
    check(
        r#"
        1 + 2 * 3 - 8 / 4 ==> 5
        -7 % 4 ==> -3
        0.1 + 0.2 ==> 0.30000000000000004
        [1 / 0, {"low": -1 / 0}, 0 / 0] ==> ["Infinity",{"low":"-Infinity"},"NaN"]
        1 / 0 + 1 ==> D1001
        $missing + 1 ==> undefined
        "1" + 1 ==> T2001
        1 + null ==> T2002
        -"a" ==> D1002
        1 & "a" & true & [1, {"b": null}] & $missing ==> "1atrue[1,{\"b\":null}]"
        ($a := "x" & "y"; [$a & "z", $a]) ==> ["xyz","xy"]
        [{"a": 1, "b": [2]} = {"b": [2.0], "a": 1}, 1 = "1", $missing = $missing, $missing != 1] ==> [true,false,false,false]
        ["a" < "b", 2 >= 2, "😀" < "\uffff"] ==> [true,true,true]
        1 < "2" ==> T2009
        true < false ==> T2010
        [2 in [1, 2], "a" in "a", 3 in [], {"a": 1} in [{"a": 1}]] ==> [true,true,false,true]
        [0 and $error(), "x" or $error(), [0, [1]] and {}] ==> [false,true,false]
        [1..3, 5..4, 9] ==> [1,2,3,9]
        [1..2.5] ==> T2004
        [0..1e7] ==> D2014
        "" ? 1 : 0 ? 2 : 3 ==> 3
        false ? 1 ==> undefined
        "#,
    );
}

#[test]
fn paths() {
    check(
        r#"
        $shop.orders.lines.item ==> ["tea","jam","tea"]
        $shop."name" ==> "Corner"
        $shop.orders[1].lines.item ==> "tea"
        $shop.orders[1].lines[].item ==> ["tea"]
        $shop.orders[1].lines ==> [{"item":"tea","price":3,"count":5}]
        $shop.orders.lines[-1].item ==> ["jam","tea"]
        ($shop.orders.lines)[[0, 2]].count ==> [2,5]
        $shop.orders.lines[price < 4 and count > 2].count ==> 5
        $shop.orders.[lines.count] ==> [[2,1],[5]]
        $shop.orders.lines.(price * count) ==> [6,4.5,15]
        $shop.orders.nothing[true] ==> undefined
        $shop.orders[0].lines[0].* ==> ["tea",3,2]
        $shop.**.id ==> ["a","b"]
        $grid[0][1] ==> 2
        $grid.$ ==> [1,2,3]
        [$grid, [4]] ==> [[1,2],[3],[4]]
        "#,
    );
}

#[test]
fn bindings_and_parents() {
    check(
        r#"
        $shop.orders.lines.(%.id & item) ==> ["atea","ajam","btea"]
        $shop.orders.lines[%.id = "b"].%.%.name ==> "Corner"
        $shop.(orders.lines).%.id ==> ["a","a","b"]
        $shop.orders#$i.lines#$j.($i & $j) ==> ["00","01","10"]
        $shop.orders.lines[item = "tea"]#$i.$i ==> [0,1]
        $shop.orders.lines@$line.$makers[item = $line.item].(by & $line.count) ==> ["Bo2","Ann1","Bo5"]
        "#,
    );
}

#[test]
fn sorting_and_grouping() {
    check(
        r#"
        $shop.orders.lines^(>item, count).count ==> [2,5,1]
        [{"n": 1}, {}, {"n": 2}]^(>n) ==> [{"n":2},{"n":1},{}]
        $shop.orders.lines^(>%.id).count ==> [5,2,1]
        [1, "a"]^($) ==> T2007
        [true, false]^($) ==> T2008
        $shop.orders.lines{item: $sum(count)} ==> {"tea":7,"jam":1}
        $shop.orders#$i.lines{item: $i} ==> {"tea":[0,1],"jam":0}
        {"a": $missing, $missing: 1, "b": 2} ==> {"b":2}
        {"a": 1, "a": 2} ==> D1009
        {1: 1} ==> T1003
        "#,
    );
}

#[test]
fn functions_as_values() {
    check(
        r#"
        ($x := 1; ($x := 2); $x) ==> 1
        ($add := function($a) { λ($b) { $a + $b } }; $add(1)(2)) ==> 3
        ($even := function($n) { $n = 0 ? true : $odd($n - 1) }; $odd := function($n) { $n = 0 ? false : $even($n - 1) }; $even(501)) ==> false
        $substring(?, 1, ?)("hello", 2) ==> "el"
        " a " ~> $trim() ~> $uppercase ==> "A"
        ($trim ~> $length)(" ab ") ==> 2
        1 ~> 2 ==> T2006
        $shop.name.$length() ==> 6
        (1).$length() ==> T0411
        function($a, $b)<a<n>s?:n> { $count($a) }(5) ==> 1
        function($a)<a<n>> { $a }(["x"]) ==> T0412
        function($a, $b, $c)<n+s> { $c }(1, 2, "z") ==> "z"
        function($a)<(sb)> { $a }(1) ==> T0410
        sum([1]) ==> T1005
        $nothing(?) ==> T1008
        "#,
    );
}

#[test]
fn transforms() {
    check(
        r#"
        ($shop ~> |orders.lines|{"total": price * count}, ["price", "count"]|).orders[1] ==> {"id":"b","lines":[{"item":"tea","total":15}]}
        [($shop ~> |$|{"name": "New"}|).name, $shop.name] ==> ["New","Corner"]
        ($same := {"n": 1}; {"a": $same, "b": $same} ~> |a|{"n": 2}|) ==> {"a":{"n":2},"b":{"n":1}}
        {} ~> |$|1| ==> T2011
        {} ~> |$|{}, 1| ==> T2012
        {} ~> |$|{"self": $}| ==> U1001
        "#,
    );
}
