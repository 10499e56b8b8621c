"""A small file in each language. ⟦name¦source⟧ marks a symbol, so a sample is also its own expected outline."""

import re

SAMPLES = {
    "a.py": """\
⟦שלום¦@first("😀")
# why
@second
class שלום:
⟦שלום.size¦    @property
    def size(self):
⟦שלום.size.inner¦        async def inner(): ...⟧
        return 1  # kept⟧
        # left

⟦שלום.size¦    @size.setter
    def size(self, value): pass⟧⟧
    # left
⟦dedents¦def dedents():
    ("(" +  # (
1)
    return '''(
'''⟧
if True:
⟦hidden¦\tdef hidden(): pass⟧
""",
    "a.jsx": """\
const { a } = require("a");
⟦App¦export default function App() {
  const local = 1;
⟦App.click¦  const click = () => <b>😀</b>;⟧
}⟧
⟦Box¦@sealed export class Box {
⟦Box.#open¦  @logged
  static async #open() {}⟧
⟦Box.close¦  close = () => {};⟧
}⟧
⟦api¦export const api = { ⟦api.get¦get() {}⟧, ⟦api.put¦"put": function () {}⟧, size: 1 };⟧
let ⟦x¦x = 1⟧, ⟦y¦y = () => 2⟧;
⟦module.exports.run¦module.exports.run = function* () {};⟧
""",
    "a.min.js": "⟦a¦function a(){}⟧⟦b¦function b(){⟦b.c¦function c(){}⟧}⟧ ⟦default¦export default ()=>1⟧",
    "a.ts": """\
⟦Shape¦export interface Shape { ⟦Shape.area¦area(): number;⟧ size: number }⟧
⟦Id¦type Id = string;⟧
⟦parse¦export function parse(a: string): void;⟧
⟦parse¦export function parse(a: any) {}⟧
⟦Geo¦namespace Geo {
⟦Geo.Base¦  @Component({})
  export abstract class Base<T> {
⟦Geo.Base.draw¦    @Input() // why
    @Output()
    draw(): void {}⟧
⟦Geo.Base.size¦    abstract size(): number;⟧
⟦Geo.Base.close¦    close = () => {};⟧
  }⟧
}⟧
⟦Color¦export declare enum Color { Red }⟧
⟦VERSION¦declare const VERSION: string;⟧
""",
    "a.tsx": "⟦Props¦type Props = { a: 1 };⟧\n⟦View¦export const View = (p: Props) => <p>שלום</p>;⟧\n",
    "a.go": """\
package a

// Stack is a stack.
⟦Stack¦type Stack[T any] struct{ items []T }⟧
⟦Stack.Push¦func (s *Stack[T]) Push(item T) { var local = 1 }⟧
type (
⟦Reader¦\tReader interface{ ⟦Reader.Read¦Read() error⟧ }⟧
⟦Alias¦\tAlias = int⟧
)
⟦Max¦const Max = 3⟧
var (
⟦only¦\tonly = 1⟧
)
const (
⟦Lone¦\tLone = 1⟧
)
⟦main¦func main() {}⟧
""",
    "a.rs": """\
/// Left out.
⟦Stack¦#[derive(Debug)]
/// Between.
#[repr(C)]
pub struct Stack<T>(Vec<T>);⟧
⟦impl<T> fmt::Display for &a::Stack<T>¦#[cfg(unix)]
impl<T> fmt::Display for &a::Stack<T> {
⟦Stack.fmt¦    #[inline]
    fn fmt(&self) {}⟧
}⟧
⟦shapes¦mod shapes { ⟦shapes.Shape¦trait Shape { ⟦shapes.Shape.area¦fn area(&self);⟧ }⟧ }⟧
⟦twice¦macro_rules! twice { () => {} }⟧
""",
    "A.java": """\
⟦A¦@Entity
public class A {
⟦A.A¦    A() {}⟧
⟦A.run¦    @Override
    public <T> void run() {}⟧
⟦A.Point¦    record Point(int x) {}⟧
⟦A.Kind¦    enum Kind { ONE }⟧
}⟧
""",
    "a.c": """\
#define GUARD
⟦MAX¦#define MAX(a, b) a⟧
⟦point¦struct point { int x; };⟧
⟦node¦typedef struct node { int x; } node;⟧
⟦callback¦typedef int (*callback)(int);⟧
int (*pointer)(int);
⟦name¦char *name(void);⟧
⟦name¦static char **
name(void) { struct point p; }⟧
""",
    "a.hpp": """\
⟦geo.flat¦namespace geo::flat {
⟦geo.flat.Box¦template <class T>
class Box {
 public:
⟦geo.flat.Box.Box¦  Box();⟧
⟦geo.flat.Box.~Box¦  ~Box() {}⟧
⟦geo.flat.Box.get¦  const T& get() const;⟧
⟦geo.flat.Box.operator==¦  bool operator==(Box b);⟧
⟦geo.flat.Box.operator bool¦  operator bool() const { return true; }⟧
};⟧
}⟧
⟦Box.get¦template <class T>
const T& Box<std::vector<T>>::get() const { Lock lock(mutex); }⟧
""",
    "a.cs": """\
⟦App.Core¦namespace App.Core {
⟦App.Core.Box¦  [Serializable]
  public class Box<T> {
⟦App.Core.Box.Size¦    public int Size { get; set; }⟧
⟦App.Core.Box.Run¦    [Test] void Run() => Go();⟧
⟦App.Core.Box.~Box¦    ~Box() {}⟧
⟦App.Core.Box.operator +¦    public static int operator +(Box a, Box b) => 1;⟧
  }⟧
}⟧
""",
    "a.rb": """\
⟦Shop¦module Shop
⟦Shop.Cart.Item¦  class Cart::Item < Base
⟦Shop.Cart.Item.build¦    def self.build = new⟧
⟦Shop.Cart.Item.empty?¦    private def empty?
      true
    end⟧
  end⟧
end⟧
""",
    "a.php": """\
<p>שלום</p><?php
namespace App\\Models;
⟦User¦#[Entity]
final class User {
⟦User.name¦    #[Pure]
    public static function name(): string { return ""; }⟧
}⟧
⟦greet¦function greet() {}⟧
""",
    "a.kt": """\
⟦User¦@Serializable
data class User(val id: Int) {
⟦User.name¦    val name = "a"⟧
    companion object {
⟦User.create¦        @JvmStatic
        fun create() = User(1)⟧
    }
}⟧

⟦shout¦fun String.shout() {
    val local = 1
}⟧

⟦Registry¦object Registry⟧
""",
    "a.sh": "⟦build¦  build() {\n⟦build.step-one¦  function step-one { :; }⟧\n}⟧\nbuild\n",
    "a.css": """\
⟦@import "a.css"¦@import "a.css";⟧
⟦h1, .a > b¦h1,
.a > b { content: "😀" }⟧
⟦@media (min-width: 1px)¦@media (min-width: 1px) {
⟦.a¦  .a { top: 0 }⟧⟦.a¦.a{top:1px}⟧
}⟧
⟦@keyframes spin¦@keyframes spin { to { top: 0 } }⟧
⟦@font-face¦@font-face { font-family: a }⟧
""",
    "a.html": """\
{# {% block commented %}{% endblock %} #}
{% raw %}{% block quoted %}{% endblock %}{% endraw %}
⟦macro row¦{%- macro row(item) -%}
⟦li#row-{{ item.id }}¦  <li {% if a > b %}hidden{% endif %} id="row-{{ item.id }}">שלום</li>⟧
{%- endmacro %}⟧
⟦block body¦{% block body %}
⟦main#page¦<MAIN ID=page>⟦input#q¦<input id='q'>⟧ text ⟦block inner¦{% block inner%}{% endblock %}⟧</MAIN>⟧
<style>⟦.a¦.a { color: {{ color }} }⟧</style>
<script>
⟦start¦  function start() { return {{ data | tojson }}; }⟧
</script>
{% endblock body %}⟧
""",
    "a.json": """\
{
⟦שם¦  "\\u05e9ם": "😀"⟧,
⟦a¦  "a": {⟦a."b.c"¦"b.c": [1, 2]⟧, ⟦a.""¦"": 1⟧, ⟦a."x\\ny\\ud800"¦"x\\ny\\ud800": 2⟧}⟧,
⟦rows¦  "rows": [0, /* note */ ⟦rows[1]¦[⟦rows[1][0]¦{⟦rows[1][0].two words¦"two words": null⟧}⟧]⟧]⟧
}
""",
    "a.yml": """\
⟦jobs¦jobs:
⟦jobs."it's.a"¦  'it''s.a': 😀⟧  # left
⟦jobs.steps¦  steps:
    - plain
    # note
⟦jobs.steps[1]¦    - ⟦jobs.steps[1].run¦run: |
        # text
        make⟧

⟦jobs.steps[1].with¦      with: {⟦jobs.steps[1].with.a¦a: 1⟧}⟧⟧⟧⟧
  # left

⟦flow¦flow: [1, ⟦flow[1]¦{⟦flow[1].b¦b: 2⟧}⟧]⟧
---
⟦jobs¦jobs:⟧
""",
    "a.toml": """\
⟦a."b.c"¦a . "b.c" = "😀"⟧ # left
⟦tool.ruff¦[tool.ruff]
⟦tool.ruff.rules¦rules = [
  # note
⟦tool.ruff.rules[0]¦  { ⟦tool.ruff.rules[0].id¦id = 1⟧ }⟧,
]⟧⟧

# left
⟦bin[0]¦[[bin]]⟧
⟦bin[1]¦[[bin]]
⟦bin[1].name¦name = "b"⟧⟧
⟦bin[1].env¦[bin.env]⟧
⟦bin[1].args[0]¦[[bin.args]]⟧
""",
}


def unmark(sample):
    """The text without its marks, and the (name, first_line, last_line, start, end) that they stood for."""
    text, symbols, opened = "", [], []
    for piece in re.split("(⟦[^¦]*¦|⟧)", sample):
        line = text.count("\n") + 1
        if piece.startswith("⟦"):
            opened.append(len(symbols))
            symbols.append((piece[1:-1], line, len(text)))
        elif piece == "⟧":
            index = opened.pop()
            name, first_line, start = symbols[index]
            symbols[index] = (name, first_line, line, start, len(text))
        else:
            text += piece
    return text, symbols
