(pair key: (_) @key) @definition
(array) @array
