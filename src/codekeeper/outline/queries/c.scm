(function_definition declarator: (_) @declarator) @definition
(type_definition declarator: (_) @declarator) @definition

; Prototypes are what a header is made of.
(declaration
  declarator: [
    (function_declarator declarator: (identifier))
    (pointer_declarator declarator: (function_declarator declarator: (identifier)))
    (pointer_declarator declarator: (pointer_declarator declarator: (function_declarator declarator: (identifier))))
  ] @declarator) @definition

[
  (struct_specifier name: (_) @name body: (_))
  (union_specifier name: (_) @name body: (_))
  (enum_specifier name: (_) @name body: (_))
] @definition @semicolon

(linkage_specification body: [(declaration) (function_definition)] @wrapped) @wrapper

; In `typedef struct node {…} node;` one name is enough.
(type_definition type: (_ name: (_) @_tag) @ignored declarator: (_) @_alias (#eq? @_tag @_alias))
; In a body, `Lock lock(mutex);` only looks like a prototype.
(compound_statement (declaration) @ignored)

; References
[(comment) (string_literal) (char_literal)] @text
