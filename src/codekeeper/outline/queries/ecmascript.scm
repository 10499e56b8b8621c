; What JavaScript and TypeScript share.
[
  (function_declaration name: (_) @name)
  (generator_function_declaration name: (_) @name)
  (class_declaration name: (_) @name)
  (method_definition name: (_) @name)
] @definition

(variable_declarator
  name: (identifier) @name
  value: [(arrow_function) (function_expression) (generator_function) (class)]) @definition
(pair key: (_) @key value: [(arrow_function) (function_expression) (generator_function) (class)]) @definition
(expression_statement
  (assignment_expression
    left: [(identifier) (member_expression)] @name
    right: [(arrow_function) (function_expression) (generator_function) (class)])) @definition

; At the top of a file every variable counts.
(program (lexical_declaration (variable_declarator name: (identifier) @name) @definition))
(program (variable_declaration (variable_declarator name: (identifier) @name) @definition))
(export_statement declaration: (_ (variable_declarator name: (identifier) @name) @definition))
(export_statement "default" @name value: (_)) @definition

(export_statement declaration: (_) @wrapped) @wrapper
(lexical_declaration . (variable_declarator) @wrapped .) @wrapper
(variable_declaration . (variable_declarator) @wrapped .) @wrapper

; References
[(comment) (hash_bang_line) (string) (template_string) (regex)] @text
(template_substitution) @code
