"""What a folder is for, by its usual names in the major clients and languages."""

import binascii
import re
import unicodedata
from typing import Literal

Role = Literal["junk", "trash", "sent", "drafts"]

_NAMES: dict[Role, str] = {
    "junk": """junk, junk mail, junk email, junk e-mail, junkmail, spam, spams, bulk, bulk mail, junk-e-mail,
        spamverdacht, unerwünscht, courrier indésirable, indésirables, éléments indésirables, pourriel, pourriels,
        correo no deseado, no deseado, correo basura, posta indesiderata, indesiderata, lixo eletrônico,
        lixo eletrónico, lixo electrónico, e-mail de lixo, ongewenste e-mail, ongewenst, reclame, skräppost, skräp,
        uønsket mail, uønsket post, uønsket e-post, søppelpost, roskaposti, wiadomości-śmieci, niechciane,
        nevyžádaná pošta, nevyžádaná, nevyžiadaná pošta, levélszemét, e-mail nedorit, önemsiz e-posta, gereksiz,
        istenmeyen, İstenmeyen, ανεπιθύμητα, ανεπιθύμητη αλληλογραφία, спам, нежелательная почта, небажана пошта,
        דואר זבל, البريد العشوائي, 迷惑メール, 垃圾邮件, 垃圾郵件, 스팸, 스팸함, 스팸편지함, 정크 메일, thư rác""",
    "trash": """trash, bin, deleted, deleted items, deleted messages, wastebasket, papierkorb, gelöscht,
        gelöschte elemente, gelöschte objekte, corbeille, éléments supprimés, papelera, elementos eliminados, cestino,
        posta eliminata, lixeira, lixo, itens excluídos, itens eliminados, prullenbak, prullenmand, verwijderde items,
        papperskorg, papperskorgen, borttagna objekt, papirkurv, slettet post, slettede elementer, roskakori,
        poistetut, kosz, elementy usunięte, koš, kôš, odstraněná pošta, kuka, törölt elemek, coș de gunoi, çöp kutusu,
        silinmiş öğeler, κάδος, διαγραμμένα, корзина, удаленные, удалённые, кошик, видалені, אשפה, المهملات, ゴミ箱,
        ごみ箱, 削除済みアイテム, 已删除, 已删除邮件, 废件箱, 垃圾桶, 刪除的郵件, 휴지통, 지운 편지함, thùng rác""",
    "sent": """sent, sent items, sent mail, sent messages, sent-mail, outbox, unsent messages, gesendet,
        gesendete elemente, gesendete objekte, envoyés, éléments envoyés, messages envoyés, enviados, enviadas,
        elementos enviados, itens enviados, inviata, posta inviata, verzonden, verzonden items, skickat, sendt,
        sendt post, sendte elementer, lähetetyt, wysłane, elementy wysłane, odeslané, odeslaná pošta, elküldött elemek,
        trimise, gönderilmiş öğeler, απεσταλμένα, отправленные, надіслані, 送信済み, 送信済みアイテム, 送信済みメール,
        已发送, 已发送邮件, 寄件備份, 보낸편지함, 보낸 편지함""",
    "drafts": """drafts, draft, templates, entwürfe, brouillons, borradores, bozze, rascunhos, concepten, utkast,
        kladder, luonnokset, robocze, wersje robocze, kopie robocze, koncepty, piszkozatok, ciorne, taslaklar, πρόχειρα,
        черновики, чернетки, 下書き, 草稿, 草稿箱, 임시보관함, 임시 보관함""",
}


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", name).casefold())


_ROLES = {_key(name): role for role, names in _NAMES.items() for name in names.split(",")}


def folder_role(name: str) -> Role | None:
    """The role of a folder with this name, which is decoded and has no parents in it: "Junk", not "INBOX.Junk"."""
    return _ROLES.get(_key(name))


def roles_on_disk(filename: str) -> set[Role | None]:
    """The roles of all the levels in a name such as `.INBOX.Junk`, `Junk.sbd`, `Junk.mbox` or `.&BCEEPwQwBDw-`."""
    return {folder_role(level) for level in re.sub(r"&([A-Za-z0-9+,]+)-", _from_imap_utf7, filename).split(".")}


def _from_imap_utf7(run: re.Match[str]) -> str:
    try:
        return binascii.a2b_base64(run[1].replace(",", "/") + "==").decode("utf-16-be")
    except ValueError:
        return run[0]
