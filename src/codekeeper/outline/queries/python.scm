(class_definition name: (_) @name) @definition
(function_definition name: (_) @name) @definition

(decorated_definition definition: (_) @wrapped) @wrapper
[(comment) (line_continuation)] @comment

; References
[(comment) (string) (format_specifier) (type_conversion)] @text
[(interpolation) (format_expression)] @code
