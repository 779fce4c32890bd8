from crawler.sitemaps.loose_json import strict_json

LOOSE = '{"a": "NaN,]\\",", "b": [NaN, 1, ]},\n"\\\\", [-Infinity,\n],'
STRICT = '{"a": "NaN,]\\",", "b": [null, 1 ]} \n"\\\\"  [-1e999\n] \n'


def test_only_text_outside_strings_changes_wherever_the_chunks_end():
    for size in range(1, len(LOOSE) + 1):
        chunks = [LOOSE[start : start + size] for start in range(0, len(LOOSE), size)]
        assert "".join(strict_json(chunks)) == STRICT, size
