"""Tabs that are kept for the next page, since a new one costs more than most pages do."""

from playwright.async_api import Browser

from crawler.net.tab import Tab


class TabPool:
    def __init__(self, browser: Browser, user_agent: str) -> None:
        self._browser = browser
        self._user_agent = user_agent
        self._spares: list[Tab] = []

    async def take(self) -> Tab:
        if self._spares:
            return self._spares.pop()
        return await Tab.open(self._browser, self._user_agent)

    async def give_back(self, tab: Tab) -> None:
        if await tab.reset():
            self._spares.append(tab)
        else:
            await tab.close()

    async def close_spares(self) -> None:
        while self._spares:
            await self._spares.pop().close()
